"""Takes nodes from arming, through a network boot, to a new and configured installation."""
