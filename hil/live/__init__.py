"""The live view: a page that shows a run in real time, and takes the inputs of a user who drives it."""
