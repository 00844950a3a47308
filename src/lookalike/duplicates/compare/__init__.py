"""Whether one picture is a copy of another, judged by their pixels."""
