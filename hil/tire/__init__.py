"""Magic Formula tires."""
