"""A silicon cochlea and a silicon retina, and the sounds and images that they take."""
