"""Dated tables. An early period gives the training rows and the reference, and the rest is the stream."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.data.recipe import Recipe
from benchmarks.data.tables import Tables


def streams(tables: Tables) -> Iterator[tuple[str, Recipe]]:
    for make in (
        bird_strikes,
        covid_tests,
        film_genres,
        film_ratings,
        market_moves,
        power_demand,
        visibility,
        work_status,
    ):
        yield make.__name__, make(tables)


def _bands(values: pd.Series, edges: list[float], names: list[str]) -> pd.Series:
    return pd.cut(values, [-np.inf, *edges, np.inf], labels=names)


def _spread_over(years: pd.Series) -> pd.Series:
    """For rows of which only the year is known."""
    days = np.random.default_rng(0).uniform(0, 365, len(years))
    return pd.to_datetime(years, format="%Y", utc=True) + pd.to_timedelta(days, "D").round("s")


def bird_strikes(tables: Tables) -> Recipe:
    rows = tables.of_r("openintro", "birds")
    return Recipe(
        "Whether an aircraft met wildlife by day, at night or in twilight. Dates are real",
        "US Federal Aviation Administration, through R's `openintro`",
        "random forest",
        rows[["phase_of_flt", "ac_mass", "height", "speed", "sky", "species", "birds_seen"]].assign(
            label=rows["time_of_day"].str.lower().replace({"dawn": "twilight", "dusk": "twilight"}),
            timestamp=pd.to_datetime(rows["date"], format="%m/%d/%Y %H:%M:%S", utc=True),
        ),
        "1993-01-01",
    )


def covid_tests(tables: Tables) -> Recipe:
    rows = tables.of_r("medicaldata", "covid_testing").query("result != 'invalid'")
    return Recipe(
        "The result of a COVID-19 test, from age and clinic. Days count from a nominal 1 March 2020",
        "Amrom Obstfeld, who anonymised, shifted and permuted them, through R's `medicaldata`",
        "logistic regression",
        rows[["age", "clinic_name", "demo_group", "drive_thru_ind", "orderset", "patient_class"]].assign(
            label=rows["result"],
            timestamp=pd.to_datetime(rows["pan_day"], unit="D", origin="2020-03-01", utc=True),
        ),
        "2020-04-20",
    )


def film_genres(tables: Tables) -> Recipe:
    rows = tables.of_r("ggplot2movies", "movies").query("1950 <= year < 2005")
    genres = ["Documentary", "Animation", "Comedy", "Drama"]
    return Recipe(
        "A film's genre, from its length and votes. Only the year is real",
        "IMDb's contributors, through R's `ggplot2movies`",
        "gradient boosting",
        rows.filter(regex=r"^(length|rating|votes|r\d+)$").assign(
            label=np.select([rows[each] == 1 for each in genres], [each.lower() for each in genres], "other"),
            timestamp=_spread_over(rows["year"]),
        ),
        "1975-01-01",
    )


def film_ratings(tables: Tables) -> Recipe:
    rows = tables.of_r("dslabs", "movielens").sort_values("timestamp", kind="stable")
    earlier = {
        f"mean_of_{key}": (rows.groupby(key)["rating"].cumsum() - rows["rating"])
        / rows.groupby(key).cumcount().replace(0, np.nan)
        for key in ("userId", "movieId")
    }
    return Recipe(
        "A viewer's rating, from the earlier ones of that viewer and that film. Times are real",
        "MovieLens's users; F. Maxwell Harper and Joseph Konstan (2015), through R's `dslabs`",
        "gradient boosting",
        rows[["year"]].assign(
            **earlier,
            label=_bands(rows["rating"], [2.5, 3.5], ["low", "middle", "high"]),
            timestamp=pd.to_datetime(rows["timestamp"], unit="s", utc=True),
        ),
        "2001-01-01",
    )


def market_moves(tables: Tables) -> Recipe:
    rows = tables.of_r("gt", "sp500").sort_values("date")
    move = rows["close"].pct_change().abs()
    past = {f"mean_of_{days}": np.log(move.shift().rolling(days).mean() + 1e-4) for days in (2, 5, 20, 60)}
    return Recipe(
        "Whether the S&P 500 moves by over 1% in a day, from its earlier moves. Dates are real",
        "Standard & Poor's, through R's `gt`",
        "logistic regression",
        pd.DataFrame(past).assign(
            label=_bands(move, [0.01], ["calm", "wild"]), timestamp=pd.to_datetime(rows["date"], utc=True)
        ),
        "1975-01-01",
    )


def power_demand(tables: Tables) -> Recipe:
    rows = tables.of_r("fpp2", "elecdemand")
    times = pd.date_range("2014-01-01 00:00+10:00", periods=len(rows), freq="30min")
    return Recipe(
        "Victoria's demand for electricity in each half hour of 2014, from the temperature and the clock",
        "Australian Energy Market Operator and Bureau of Meteorology, through R's `fpp2`",
        "random forest",
        rows[["WorkDay", "Temperature"]].assign(
            hour=times.hour,
            label=_bands(rows["Demand"], [4, 5.5], ["low", "usual", "peak"]),
            timestamp=times.tz_convert("UTC"),
        ),
        "2014-05-01",
    )


def visibility(tables: Tables) -> Recipe:
    rows = tables.of_r("nycflights13", "weather")
    return Recipe(
        "Hourly visibility at New York's airports in 2013, from humidity, wind and rain. Times are real",
        "Iowa Environmental Mesonet, through R's `nycflights13`",
        "neural network",
        rows[["origin", "temp", "humid", "wind_speed", "precip", "pressure"]].assign(
            label=_bands(rows["visib"], [3, 9], ["poor", "reduced", "clear"]),
            timestamp=pd.to_datetime(rows["time_hour"], utc=True),
        ),
        "2013-05-01",
        segment="origin",
    )


def work_status(tables: Tables) -> Recipe:
    rows = tables.of_r("stevedata", "gss_wages")
    names = {"Full-Time": "working", "Part-Time": "working", "Retired": "retired", "Housekeeper": "at_home"}
    return Recipe(
        "Whether an American adult works, keeps house or is retired, to 2018. Only the year is real",
        "The General Social Survey of NORC, through R's `stevedata`",
        "gradient boosting",
        rows[["age", "childs", "gender", "educcat", "maritalcat", "occrecode"]].assign(
            label=rows["wrkstat"].map(names).fillna("other"), timestamp=_spread_over(rows["year"])
        ),
        "1985-01-01",
    )
