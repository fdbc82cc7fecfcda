"""What the tests and the benchmark share. Nothing here needs TensorFlow."""
