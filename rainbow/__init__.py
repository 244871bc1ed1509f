"""Hessel et al. 2018, Rainbow: combining improvements in deep reinforcement learning."""
