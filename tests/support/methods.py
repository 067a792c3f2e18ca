"""Reads the results of methods, report and annotate."""

from support.run import jitlens_json


def methods(*arguments, **options):
    return jitlens_json("methods", *arguments, **options)["methods"]


def named(rows, function):
    return [row for row in rows if row["function"] == function]


def assert_hot_function_is_named(function, recording="perf.data"):
    """Nearly all samples in generated code have a name, most of them this one. Gives its tiers."""
    report = jitlens_json("report", "-i", recording, "--no-children", "--sort", "dso,function,tier")
    rows = [row for row in report["events"][0]["rows"] if "[JIT]" in (row["dso"] or "")]
    total = sum(row["samples"] for row in rows)
    # Code that is unmapped before the recorder can copy it has not even a range of addresses.
    unnamed = sum(row["samples"] for row in rows if (row["function"] or "0x").startswith("0x"))
    hot = [row for row in rows if (row["function"] or "").startswith(function)]
    assert total >= 100
    assert unnamed <= 0.02 * total, rows
    assert sum(row["samples"] for row in hot) >= 0.4 * total, rows

    bodies = jitlens_json("annotate", "-i", recording, "-s", hot[0]["function"])["functions"]
    annotated = [line for body in bodies for line in body["instructions"] if line["samples"]]
    assert sum(line["samples"] for line in annotated) >= 0.9 * hot[0]["samples"]
    assert not [line for line in annotated if line["text"].startswith(".byte")]
    return {row["tier"] for row in hot}
