"""The HTTP door: parse, authenticate, call one operation, render."""
