"""Call models, within limits on time, concurrency and spending."""
