"""The HTML reports, and the images and charts in them."""
