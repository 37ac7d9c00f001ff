"""Models as the libraries that recommenders are written in export them."""
