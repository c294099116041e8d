"""The sentences for claims."""

import numpy as np
import pandas as pd

from gms_hpc.core.formatting import format_rounded
from gms_hpc.reporting.findings.claims import Claim
from gms_hpc.reporting.findings.comparisons import Comparison
from gms_hpc.reporting.findings.regions import describe_region, describe_setting
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.text import UNIT_PLURALS, format_axis_value, format_mean, join_words

_MAX_LISTED_NAMES = 5
# The metrics whose titles do not fit into a sentence.
_METRIC_NAMES = {
    "mean_abs": "edge strength",
    "seconds": "time",
    "frobenius": "Frobenius error",
    "weight_error": "error of the weights",
}
_RELATIONS = {"better": "ahead of", "similar": "not clearly different from", "worse": "behind"}
_TIME_RELATIONS = _RELATIONS | {"better": "faster than", "worse": "slower than"}


def _get_metric_name(settings: SettingTable, claim: Claim) -> str:
    """Return how a sentence names the metric of `claim`. An abbreviation and a plug-in's label stay as they are."""
    if claim.metric in _METRIC_NAMES:
        return _METRIC_NAMES[claim.metric]
    title = settings.summary.metrics[claim.metric]["title"]
    is_identifier = claim.metric.islower() and title != claim.metric
    return title[0].lower() + title[1:] if is_identifier else claim.metric


def _locate_claim(settings: SettingTable, claim: Claim) -> str:
    if len(claim.rows) == 1 < len(claim.scope):
        return _locate_row(settings, claim.rows.iloc[0])
    quantifier = "any of the" if claim.kind == "undecided" else "all"  # That claim is a negation.
    return describe_region(settings, claim.rows, claim.scope, settings.setting_axes, "setting", quantifier)


def _locate_row(settings: SettingTable, row: pd.Series) -> str:
    setting = describe_setting(settings, row)
    return f" at {setting}" if setting else ""


def _format_errors(standard_errors: pd.Series, prefix: str = "s.e.") -> str:
    if standard_errors.isna().any():
        return "one graph only"
    texts = [np.format_float_positional(value, 2, fractional=False, trim="-") for value in standard_errors]
    return f"{prefix} {join_words(texts)}"


def _quote_comparison(settings: SettingTable, claim: Claim) -> str:
    """Return a sentence with the figures of the examples of `claim`, which share a setting and a method."""
    if claim.examples.empty:
        return ""
    row = claim.examples.iloc[0]
    unit = " s" if claim.metric == "seconds" else ""
    opening = "The means are"
    if len(claim.rows) > 1:
        opening = "For example," if claim.kind == "best" else "The gap is widest"
        opening += f"{_locate_row(settings, row)}:"
    rivals = join_words(
        f"{format_mean(pair.rival_mean)}{unit} for {pair.rival}" for pair in claim.examples.itertuples()
    )
    errors = _format_errors(claim.examples["se"], "s.e. of the gap")
    return f" {opening} {format_mean(row['mean'])}{unit} for {row['method']}, against {rivals} ({errors})."


def describe_comparison(settings: SettingTable, comparison: Comparison, claims: list[Claim]) -> str:
    """Return a paragraph with the `claims` of `comparison`."""
    noun = f"{comparison.correlation_type} method".strip()
    sentences = [f"By {_get_metric_name(settings, claims[0])},"]
    if comparison.error_rate:
        level = format_rounded(settings.reference_level)
        sentences.append(f"among the {noun}s not seen to exceed {comparison.error_rate} ≤ {level},")
    elif comparison.correlation_type and not comparison.plugin:
        sentences.append(f"among the {noun}s,")
    setting_count = len(settings.rows.drop_duplicates(settings.setting_axes))
    for index, claim in enumerate(claims):
        region = _locate_claim(settings, claim)
        if 1 < len(claim.rows) == len(claim.scope) < setting_count:
            region += " that allow a comparison"
        if comparison.plugin:
            relation = (_TIME_RELATIONS if claim.metric == "seconds" else _RELATIONS)[claim.kind]
            rival = "that method" if index else f"each setting's most accurate built-in {noun}"
            sentence = f"{'It' if index else comparison.plugin} is {relation} {rival}{region}."
        elif claim.kind == "undecided":
            sentence = f"no method is clearly ahead of another{region}."
        else:
            verb = "are" if len(claim.methods) > 1 else "is"
            names = _join_method_names(settings, claim)
            sentence = f"{'But ' if index == 1 else ''}{names} {verb} best or not clearly behind{region}."
        sentences.append(sentence + _quote_comparison(settings, claim))
    if len(claims) > 1 and not comparison.plugin:
        sentences.append("A setting in which several of these qualify is counted once, for the best mean.")
    return " ".join(sentences)


def describe_trends(settings: SettingTable, claims: list[Claim], x: str) -> str:
    """Return a paragraph with the `claims` of `claim_trends` along `x`."""
    axes = [axis for axis in (*settings.setting_axes, "method") if axis != x and axis in claims[0].rows]
    sentences = []
    for index, claim in enumerate(claims):
        row = claim.examples.iloc[0]
        start, end = format_axis_value(x, row["start"]), format_axis_value(x, row[x])
        subject = "But it" if index else f"From {start} to {end}, the {_get_metric_name(settings, claim)}"
        method = f" for {row['method']}" if "method" in row and len(settings.methods) > 1 else ""
        location = method + _locate_row(settings, row.drop(x))
        if len(claim.rows) > 1:
            location = f"{describe_region(settings, claim.rows, claim.scope, axes, 'curve')}, most{location}"
        change = f"from {format_mean(row['rival_mean'])} to {format_mean(row['mean'])}"
        errors = _format_errors(claim.examples["se"], "s.e. at most")
        sentences.append(f"{subject} {claim.kind}{location}: {change} ({errors}).")
    return " ".join(sentences)


def describe_claim(settings: SettingTable, claim: Claim) -> str:
    """Return the sentences for a `claim` about error rates or about a range."""
    row = claim.examples.iloc[-1]
    if claim.kind == "range":
        low, high = map(format_mean, claim.examples["mean"])
        predicate = f"is {low}" if low == high else f"runs from {low} to {high}"
        return f"The mean {_get_metric_name(settings, claim)} {predicate}."
    if claim.kind == "maximum":
        maxima = (f"{format_mean(row.mean)} for {row.method}" for row in claim.examples.itertuples())
        return f"Without error control, the highest FDR of any setting is {join_words(maxima, 8)}."
    names = _join_method_names(settings, claim)
    bound = f"{claim.metric} ≤ {format_rounded(settings.reference_level)}"
    region = _locate_claim(settings, claim)
    method = f" for {row['method']}" if len(claim.methods) > 1 else ""
    estimate = f"{format_mean(row['mean'])} ({_format_errors(claim.examples['se'])}){method}"
    if len(claim.rows) > 1 or claim.kind == "inconclusive" or len(claim.methods) > 1:
        estimate += _locate_row(settings, row)
    if claim.kind == "kept":
        return f"{bound} is kept by {names}{region}. The highest mean is {estimate}."
    if claim.kind == "inconclusive":
        units = UNIT_PLURALS[settings.summary.sampling_unit]
        return (
            f"{bound} is inconclusive for {names}: no excess is significant, but there are too few {units} to rule "
            f"one out. In the settings in doubt, the highest mean is {estimate}."
        )
    if len(claim.methods) > 1:
        return f"{bound} is also exceeded by {names}, each in some setting. The highest such mean is {estimate}."
    return f"{names} exceeds {bound}{region}. Its {claim.metric} reaches {estimate}."


def _join_method_names(settings: SettingTable, claim: Claim) -> str:
    """List the methods of `claim`. A procedure that occurs with every one of three or more networks is listed once."""
    methods = settings.methods.reindex(claim.methods)  # A sweep at its best value is in no row.
    network_count = settings.methods["network"].nunique()
    network_counts = methods.groupby("procedure")["network"].transform("nunique")
    has_every_network = (network_counts == network_count) & (network_count > 2)
    phrases = list(methods.index[~has_every_network])
    if has_every_network.any():
        phrases.insert(0, f"{join_words(methods.loc[has_every_network, 'procedure'].unique())} in every network")
    return join_words(phrases, _MAX_LISTED_NAMES)
