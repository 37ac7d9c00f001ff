"""Extractors of ops on images and boxes."""
