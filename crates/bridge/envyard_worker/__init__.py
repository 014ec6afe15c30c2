"""The worker that serves Python envs to envyard.

It is compiled into the Rust crate as text, needs only NumPy, and runs on Python 3.8 and later.
"""
