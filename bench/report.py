"""Turn stored results into Markdown tables and a chart."""

from statistics import geometric_mean


def _time(record):
    seconds = record["seconds"]
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{'> ' if record.get('timed_out') else ''}{_figure(seconds / size)} {unit}"


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def _kkt(record):
    return f"{record['kkt']:.2g}" + ("" if record.get("certified", True) else " (not certified)")


FIELDS = {
    "seconds": ("Time", _time),
    "kkt": ("Worst KKT residual, recomputed", _kkt),
    "points": ("Path points", lambda record: str(record["points"])),
    "extra_bytes": (
        "Extra peak memory (and as a multiple of x)",
        lambda r: f"{r['extra_bytes'] / 1e6:,.0f} MB ({r['extra_bytes'] / r['x_bytes']:.2f})",
    ),
    "anonymous_bytes": (
        "Peak anonymous memory of the process, sampled",
        lambda record: f"{record['anonymous_bytes'] / 1e6:,.0f} MB",
    ),
    "work": ("Work", lambda r: ", ".join(f"{count:,} {name}" for name, count in r["work"].items())),
    "rounds": ("Passes over the chunks", lambda record: str(record["rounds"])),
    "lambda_min": ("Chosen lambda", lambda record: f"{record['lambda_min']:.3g}"),
    "auc": ("AUC", lambda record: f"{record['auc']:.8f}"),
    "deviance": ("Deviance", lambda record: f"{record['deviance']:,.3f}"),
}


def _cell(record, field):
    if record.get(field) is not None:
        return FIELDS[field][1](record)
    return "failed" if "failed" in record else "-"


def summary(case, record):
    """One line on a case that has just been run."""
    for outcome in ("skipped", "failed"):
        if outcome in record:
            return f"{case.key}: {outcome}: {record[outcome]}"
    kkt = f", KKT {_kkt(record)}" if "kkt" in record else ""
    return f"{case.key}: {_time(record)}{kkt}"


def _records(table, results):
    """The records of each row that has a result in its first column."""
    return {
        workload: [results.get(case.key, {}) for case in table.row(workload)]
        for workload in table.workloads
        if table.row(workload)[0].key in results
    }


def _ratios(rows):
    """For each row that has one, the ratio and whether it is only a lower bound."""
    ratios = {}
    for workload, (first, *others) in rows.items():
        timed = [record for record in others if "seconds" in record]
        if timed and "seconds" in first and not first.get("timed_out"):
            best = min(timed, key=lambda record: record["seconds"])
            ratios[workload] = best["seconds"] / first["seconds"], best.get("timed_out", False)
    return ratios


def _ratio(value, is_bound):
    return f"{'> ' if is_bound else ''}{_figure(value)}x"


def _grid(header, rows):
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, rule, *rows])


def _times(table, rows):
    ratios = _ratios(rows)
    header = ["Workload", *table.columns] + ([table.ratio] if ratios else [])
    cells = []
    for workload, records in rows.items():
        ratio = _ratio(*ratios[workload]) if workload in ratios else "-"
        cells.append([workload, *(_cell(r, "seconds") for r in records), ratio][: len(header)])
    yield _grid(header, cells)
    if len(ratios) > 1:
        values, bounds = zip(*ratios.values(), strict=True)
        yield (
            f"Geometric mean **{_ratio(geometric_mean(values), any(bounds))}** over {len(values)} "
            f"workloads, from {_ratio(*min(ratios.values()))} to {_ratio(*max(ratios.values()))}."
        )


def _details(table, rows, field):
    labels = list(table.columns)
    shown = [j for j in range(len(labels)) if any(field in row[j] for row in rows.values())]
    if shown:
        cells = [[name, *(_cell(row[j], field) for j in shown)] for name, row in rows.items()]
        yield f"{FIELDS[field][0]}:"
        yield _grid(["Workload", *(labels[j] for j in shown)], cells)


def _provenance(records):
    runs = sorted({record["run"] for record in records if "seconds" in record})
    if len(runs) > 1:
        yield f"**Not side by side:** these times were stored between {runs[0]} and {runs[-1]}."


def markdown(tables, results):
    """Render the tables that have results, then the machine and versions behind them."""
    blocks, used = [], []
    for table in tables:
        if rows := _records(table, results):
            records = [record for row in rows.values() for record in row]
            blocks += [f"## {table.title}", table.note, *_provenance(records)]
            blocks += _times(table, rows)
            for field in table.details:
                blocks += _details(table, rows, field)
            used += records
    for field in ("machine", "version"):
        if values := sorted({record[field] for record in used if field in record}):
            blocks.append(f"{field.capitalize()}s: {'; '.join(values)}.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def chart(panels, results, file):
    """Draw the ratios of each table as bars, given {axis label: table}. Return whether any were."""
    from matplotlib.figure import Figure

    drawn = [
        (label, table.title, ratios)
        for label, table in panels.items()
        if (ratios := _ratios(_records(table, results)))
    ]
    if not drawn:
        return False
    figure = Figure(figsize=(5.5 * len(drawn), 4.5), layout="constrained")
    for index, (label, title, ratios) in enumerate(drawn, start=1):
        ax = figure.add_subplot(1, len(drawn), index)
        names = sorted(ratios, key=ratios.get)
        values = [ratios[name][0] for name in names]
        ax.bar_label(ax.barh(names, values), [_ratio(*ratios[name]) for name in names], padding=3)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(title=f"{title}: geometric mean {geometric_mean(values):.1f}x", xlabel=label)
        ax.margins(x=0.15)
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=130)
    return True
