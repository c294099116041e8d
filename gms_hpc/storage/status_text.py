"""The text that says how much of a study a file holds, shared by `run`, `status` and the reports."""


def list_exclusions(infeasible_count: int, failure_count: int, damaged_count: int = 0) -> list[str]:
    """Return a line for each non-zero count of the matrices, fits and tasks that the means leave out."""
    counts = {
        "matrices were infeasible and are left out of the means": infeasible_count,
        "identifications failed and are left out of the means": failure_count,
        "tasks are damaged and count as not done": damaged_count,
    }
    return [f"{count:,} {description}" for description, count in counts.items() if count]


def format_progress(complete_count: int, task_count: int, partial_count: int = 0) -> str:
    """Say that `complete_count` of `task_count` tasks are done, and that `partial_count` of the rest are begun."""
    percentage = 1000 * complete_count // task_count / 10  # Rounded down, so that 100 means all.
    text = f"{complete_count:,} of {task_count:,} tasks done ({percentage:g}%), "
    text += f"{task_count - complete_count:,} remaining"
    if partial_count:
        text += f", of which {partial_count:,} have some of their cells"
    return text
