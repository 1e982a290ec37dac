"""How fast the Field is, as ratios within one run. Run it with `make bench`."""
