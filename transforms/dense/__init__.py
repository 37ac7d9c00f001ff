"""Identities of dense, convolutional and recurrent layers."""
