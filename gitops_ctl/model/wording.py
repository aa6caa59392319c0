"""Pieces of wording that messages share."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def namespace_or_cluster(namespace: str) -> str:
    return f"the namespace {namespace}" if namespace else "this cluster"
