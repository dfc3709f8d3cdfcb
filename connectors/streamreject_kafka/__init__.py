"""The Kafka connector. `connector` is its entry point, and states its delivery guarantees."""
