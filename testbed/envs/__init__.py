"""Atari under each paper's protocol, and any Gymnasium or Gym environment, behind one class."""
