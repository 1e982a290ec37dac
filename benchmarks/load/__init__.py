"""The Field under load: many subscribers, a stalled one, many clients for long, and as many writes as it takes."""
