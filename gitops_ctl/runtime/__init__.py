"""The work queue, its workers, the event stream and leader election."""
