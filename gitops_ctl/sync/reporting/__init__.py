"""What a sync says of its work: its status, Events and summary."""
