"""An open hardware-in-the-loop test bench for ABS and ESC controllers."""
