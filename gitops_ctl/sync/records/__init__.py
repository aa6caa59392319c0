"""Each app's AppStatus in each namespace: what it holds, and when it is written."""
