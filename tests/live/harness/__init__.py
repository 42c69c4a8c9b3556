"""Installs real agents and runs them against a scripted model."""
