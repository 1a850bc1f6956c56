"""Each module here has a `router`, and every route in it names the roles that it admits."""
