"""Which machines exist, what they are called, and how they are selected."""
