"""Recognises what a user hands over, and refuses bad input before any worker starts."""
