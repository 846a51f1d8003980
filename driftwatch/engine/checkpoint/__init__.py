"""The stored form of the engine's state, and the way from each older format to it."""
