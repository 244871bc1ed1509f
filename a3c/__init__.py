"""Mnih et al. 2016, Asynchronous methods for deep reinforcement learning, arXiv:1602.01783."""
