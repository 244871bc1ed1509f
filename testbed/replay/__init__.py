"""Experience replay that keeps each frame once."""
