"""Work on the local cores or on Ray, and agents packed to travel there."""
