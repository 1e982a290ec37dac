"""Units of measure, as people write them, converted by Pint."""

from functools import cache, lru_cache

import pint

# Pint knows thousands of names, among them "in", "at", "point" and "a". Only these are read as units.
_SYMBOLS = {
    **{name: name for name in ("ns", "µs", "ms", "s", "h", "mm", "cm", "m", "km", "ft", "mg", "g", "kg", "lb", "oz")},
    **{name: name for name in ("ml", "L", "W", "kW", "MW", "GW", "Wh", "kWh", "MWh", "GWh", "V", "mph", "psi")},
    **{name: name for name in ("Hz", "kHz", "MHz", "GHz", "kB", "MB", "GB", "TB", "PB", "KiB", "MiB", "GiB", "TiB")},
    **{f"{prefix}bps": f"{prefix}bit/s" for prefix in "kMG"},
    **{f"{prefix}b": f"{prefix.upper()}B" for prefix in "mgt"},
    **dict.fromkeys(("KB", "kb"), "kB"),
    **dict.fromkeys(("°C", "° C", "C", "degrees Celsius", "degrees C"), "degC"),
    **dict.fromkeys(("°F", "° F", "F", "degrees Fahrenheit", "degrees F"), "degF"),
    **dict.fromkeys(("rps", "qps", "RPS", "QPS"), "1/s"),
    "d": "day",
    "lbs": "lb",
    "feet": "ft",
    "inches": "inch",
    "kph": "km/h",
    "rpm": "1/min",
}
_WORDS = {
    **{name: name for name in ("microsecond", "millisecond", "second", "minute", "hour", "day", "week", "fortnight")},
    **{name: name for name in ("month", "year", "decade", "mile", "inch", "foot", "gram", "kilogram", "milligram")},
    **{name: name for name in ("tonne", "ton", "gallon", "acre", "hectare", "watt", "kilowatt", "megawatt", "volt")},
    **{f"{prefix}byte": f"{prefix}byte" for prefix in ("", "kilo", "mega", "giga", "tera")},
    **{f"{prefix}met{end}": f"{prefix}meter" for prefix in ("", "milli", "centi", "kilo") for end in ("er", "re")},
    **{f"{shape} met{end}": f"m**{power}" for shape, power in (("square", 2), ("cubic", 3)) for end in ("er", "re")},
    "sec": "s",
    "min": "min",
    "hr": "h",
    "mo": "month",
    "yr": "year",
    "quarter": "3 * month",
    "night": "day",
    "liter": "L",
    "litre": "L",
    "kilo": "kg",
}
UNITS = _SYMBOLS | _WORDS | {f"{word}s": unit for word, unit in _WORDS.items()}


@cache
def registry() -> pint.UnitRegistry:  # type: ignore[type-arg]
    """Takes a third of a second, the first time."""
    return pint.UnitRegistry()


@lru_cache(maxsize=256)
def conversion(written: str) -> tuple[str, float, float]:
    """A unit's dimension, with the factor and the offset that lead to its base unit."""
    name = UNITS[written]
    if name.startswith("deg"):
        zero, one = (registry().Quantity(degrees, name).to("degC").magnitude for degrees in (0, 1))
        return "[temperature]", one - zero, zero
    base = registry().parse_expression(name).to_base_units()
    # Pint gives information no dimension, and writes a rate otherwise than `quantities` does.
    return str(base.units).replace("1 / ", "count / "), float(base.magnitude), 0.0
