"""How a controller joins the bench: its interface, its loading and its node on the bus."""
