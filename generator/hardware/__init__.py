"""Machines, what an image requires of one, and whether the two fit."""
