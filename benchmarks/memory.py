"""How well and how fast memory recalls: `python -m benchmarks.memory [ENTRIES ...]`.

The entries, their paraphrased questions and the unrelated questions are model-labelled.
It exits with 1 if the median lookup adds 5% or more to a question.
"""

import argparse
import random
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import numpy as np
from qdrant_client import QdrantClient

from benchmarks.journal import seconds
from cave_magic.store.memory import Memory, QdrantStore
from cave_magic.store.memory.embedding import LocalEmbedder

# An entry, then a question that needs it. The cosine threshold was chosen on this set alone.
_DEVELOPMENT = """
Revenue is stored in cents, so divide by 100 for dollars. | What were our revenues in March?
The fiscal year starts on 1 February. | Which months make up the first fiscal quarter?
orders.customer_id joins customers.id | Attach each customer's city to their orders
line_items.sku joins products.sku | Which product categories do the line items belong to?
Rows with status 9 are test orders and must be excluded. | How many real orders did we get?
A customer has churned after 90 days without a purchase. | What share of clients stopped buying?
All timestamps in events are UTC; the business runs on Chicago time. | What local hour is busiest?
Charts use the colour-blind palette and no gridlines. | Which colors should this plot have?
Refunds appear as negative amounts in payments. | How much money did we give back to buyers?
The EMEA region includes Turkey and South Africa. | Which region do Turkish sales count toward?
A temperature of -999 means the sensor was offline. | Why is the minimum temperature so low?
Salaries are annual and before tax. | What is the monthly take-home pay of our staff?
Contractors are left out of headcount. | How many employees work here?
Postal codes must be read as strings to keep leading zeros. | Load the zip codes from the file
The warehouse is refreshed every night at 03:00. | How fresh is what the warehouse holds?
Gross margin is revenue minus cost of goods, over revenue. | How profitable is each product line?
Weeks start on Monday and follow ISO numbering. | Give me weekly signups
An active user has logged in at least once in the last 28 days. | Count monthly actives
Maria Lopez owns the billing tables. | Who do I ask about invoices?
The outage of 12 June 2025 lost six hours of clickstream. | Why did web traffic dip in mid June?
Weights are in kilograms, except US shipments, which are in pounds. | What is the heaviest parcel?
Use the median for house prices, since they are skewed. | What does a typical home cost?
Survey answers run from 1 (very unhappy) to 5 (very happy). | How satisfied are the respondents?
Duplicate leads share an email address; keep the newest. | Deduplicate the prospects list
Exchange rates come from the ECB daily close. | Convert these euro amounts into dollars
Experiments need a p-value under 0.01 to ship. | Is the A/B test result significant?
Group B in the checkout test saw the one-page form. | What did the checkout variant change?
Patients under 18 are excluded from the trial cohort. | Are children part of the study?
Blood glucose is recorded in mmol/L. | Which unit are the sugar readings in?
A flight is late if it arrives 15 minutes or more behind schedule. | Which airline is most punctual?
Cancelled flights have a missing dep_time. | How many departures were called off?
Store 114 closed for renovation from May to August. | Why did one shop sell nothing all summer?
Reports for the board go out as Excel files with one sheet per region. | Export this for directors
Round percentages to one decimal place. | How precisely should I format the percent figures?
Train on data up to 2024 and hold out 2025. | How should I split the set to validate the model?
The fraud label is rare, about 0.3%, so judge by precision and recall. | Evaluate the scam detector
Always seed random generators with 42. | Make the sampling reproducible
I prefer Polars to pandas for large files. | Which library should read this huge CSV?
Stock on hand excludes items reserved for open orders. | How much inventory is available?
Supplier lead time is counted in business days. | How long do vendors take to deliver?
Discounts above 30% need a manager's approval. | Find markdowns that required sign-off
Enterprise accounts have more than 500 seats. | List our biggest corporate clients
MRR leaves out one-off setup fees. | Work out monthly recurring revenue
Free trials last 14 days. | When does a trial user have to start paying?
Tickets of priority P1 must be answered within one hour. | Did support meet the SLA on urgent cases?
NPS is promoters (9-10) minus detractors (0-6). | Calculate the net promoter score
Traffic with a user agent containing 'bot' is dropped. | Filter crawlers out of the page views
A session ends after 30 minutes of inactivity. | How long does a visit to the site last?
Marketing attribution is last-touch with a 7 day window. | Which campaign gets credit for a sale?
Never show national insurance numbers or birth dates in output. | Which personal details are hidden?
Dates in the French export are day first. | Parse the date column of the file from France
The legacy CRM dump is encoded in Latin-1. | Accents look garbled when I open the CRM file
Coordinates use WGS84, with longitude first. | Put the depots on a map
Rainfall is measured in millimetres per day. | Which month had the most precipitation?
Electricity meters report cumulative kWh, so take differences. | How much power was used each day?
Prices before 2023 include VAT and later ones do not. | Compare pricing across years net of tax
Acme was acquired by Globex in 2024; treat them as one account. | How much has Globex spent overall?
Outliers are points beyond three standard deviations. | Flag the anomalous measurements
Fill gaps in the share price series with the previous close. | Handle missing stock quotes
Returns are annualised with 252 trading days. | What is the portfolio's yearly volatility?
A loan is in default at 90 days past due. | How many borrowers failed to repay?
Grades are on a 20 point scale, and 10 is a pass. | What fraction of students failed the exam?
The night shift runs from 22:00 to 06:00. | Are there more defects among overnight workers?
Error E4021 means the card was declined by the issuer. | What is behind all these E4021 failures?
cust_ltv is the predicted five-year value of a customer. | Rank clients by lifetime value
Forecasts use a seasonal ARIMA with a 12 month period. | Predict next year's demand
Black Friday week is removed when fitting baselines. | Should the holiday sales spike be included?
Cohorts are defined by the month of first purchase. | Draw retention curves for each cohort
Shipping is free for baskets over 50 euros. | Which carts paid a delivery charge?
Earlier we found that the north grew fastest, 18% in Q3. | Remind me which area had the best growth
employees.manager_id refers to employees.id | Who reports to whom?
Truck fuel use is logged in litres per 100 km. | Which vehicles have the best mileage?
"""
_DEVELOPMENT_UNRELATED = """
What is the shape of df?
Show the first ten rows
Sort the table by its second column
How many penguins live on each island?
Which Pokemon has the highest attack?
Write a function that reverses a string
What is the capital of Australia?
Transpose the matrix and print its determinant
Which film won the most awards?
Count the vowels in each word
Undo that and try again
Who scored the most goals this season?
List the planets by distance from the sun
Rename every column to lower case
Is petal length related to petal width?
Solve this quadratic equation
Which song was streamed most often?
How deep was the strongest earthquake?
Tokenize the novel and count its chapters
Thanks, that is what I wanted
"""
_HELD_OUT = """
Hotel occupancy is rooms sold over rooms available. | How full were the hotels in July?
No-shows are charged for one night. | What did we earn from guests who never arrived?
bookings.guest_ref joins guests.ref | Add the guest's country to every reservation
Crop yield is in tonnes per hectare. | Which field had the best harvest?
Plots 7 and 8 were flooded, so ignore their 2025 readings. | Compare all plots for 2025
Soil samples are taken at 30 cm depth. | How far down was the earth tested?
A readmission is a return to hospital within 30 days. | How many came back after discharge?
Diagnoses are coded in ICD-10. | Group the admissions by disease
Length of stay counts midnights. | How long do patients stay on the ward?
Drug doses are in milligrams per kilogram. | Who got the most medication?
Claims under 200 are paid automatically. | Which insurance claims skipped review?
The loss ratio is claims paid over premiums earned. | Do we pay out more than premiums bring in?
Lapsed policies have an end_reason of L. | How many people let their cover expire?
Donations in kind are valued at market price. | What were the donated goods worth?
A major donor has given 10,000 or more in a year. | List our most generous supporters
Volunteer hours are self-reported. | Can I trust the time logged by volunteers?
Bus ridership counts boardings, not people. | How many passengers took the bus?
Route 42 was split in two in September. | Why did route 42 lose half its riders?
Bike trips under a minute are docking errors. | Clean up the very short cycle rides
Latency is reported at the 99th percentile. | How slow is the API?
Servers named stg-* are staging. | Keep only the production machines
Logs are kept for 45 days. | Can we look at last year's log files?
Cloud costs are billed to teams by the owner tag. | Which team spends most on AWS?
A deployment failed if it was rolled back. | How often do releases go wrong?
Rent is quoted per week in the Sydney listings. | What does a Sydney flat cost each month?
Floor area is in square feet. | What is the price per square metre?
Vacant units have no tenant_id. | How many apartments are empty?
Library loans last three weeks. | Which borrowed books are overdue?
E-books and audiobooks are one category, digital. | How popular are audiobooks?
Attendance is marked twice a day. | Which pupils are absent most often?
The school year has three terms. | Break the marks down by term
Scholarships are deducted before tuition is invoiced. | What fees do students really pay?
Recipes are scaled for four servings. | How many calories are in one portion?
Tips are pooled among the waiters on a shift. | How much gratuity did each server get?
The kitchen closes on Mondays. | Why are there no meals on some days?
Food waste is weighed at closing. | How much food do we throw away?
Solar output is capped by a 5 kW inverter. | Why does panel generation flatten at noon?
Wind speed is measured at hub height in m/s. | Which turbine site is windiest?
Emissions are in tonnes of CO2 equivalent. | What is our carbon footprint?
Peak tariff applies from 16:00 to 19:00. | When is electricity most expensive?
A video view needs 30 seconds of playback. | Which clips were watched the most?
Email opens are inflated by privacy proxies; use clicks. | How did the newsletter perform?
Followers bought in 2022 are flagged as fake. | How large is our real social audience?
Ad spend is recorded net of agency commission. | How much did advertising cost us?
Players who quit the tutorial are not counted as installs. | How many people installed the game?
100 gems cost 0.99. | Convert the in-game currency to money
Depreciation is straight-line over five years. | What is the equipment's book value now?
Invoices are due 30 days after issue. | Which bills are overdue?
Intercompany transfers are eliminated on consolidation. | Consolidate the subsidiaries' accounts
The budget was revised in October; use version 2. | Are we over budget?
Part-timers count as 0.5 FTE. | How many full-time equivalents do we have?
Attrition leaves out retirements. | What is the staff turnover rate?
Time to hire runs from application to offer. | How quickly do we recruit?
Unused holiday expires on 31 March. | Who is about to lose vacation days?
A batch is scrapped if over 2% of parts are faulty. | Which production lots were rejected?
Machine downtime excludes planned maintenance. | How long were the presses out of action?
Pallets hold 48 cartons. | How many pallets does this shipment need?
Census weights are in the column pwgt. | Estimate the population from the census sample
Turnout is votes cast over registered voters. | Where did the most people vote?
Write summaries in German for the Munich office. | Draft an overview for Munich colleagues
"""
_HELD_OUT_UNRELATED = """
Print the column names
Drop the duplicated index
Which chess opening wins most often?
How many moons does Jupiter have?
Reshape this from wide to long
Who painted the oldest picture in the museum?
Find the prime numbers below 1000
Which dog breed lives longest?
Make the font bigger
What is the tallest mountain in the list?
Explain what this regular expression does
How many passengers survived the Titanic?
Which baby names became popular?
Run that again
Which marathon runner was fastest?
Cluster the iris flowers
Is the diamond's cut related to its clarity?
How many words does Hamlet speak?
Invert the dictionary
Which volcano erupted most recently?
"""
SETS = {
    name: ([line.split(" | ") for line in pairs.strip().splitlines()], others.strip().splitlines())
    for name, pairs, others in (
        ("development", _DEVELOPMENT, _DEVELOPMENT_UNRELATED),
        ("held out", _HELD_OUT, _HELD_OUT_UNRELATED),
    )
}
PAIRS = SETS["development"][0]


class Filler:
    """The real model for questions. For the filler, real vectors with noise added."""

    def __init__(self, real: LocalEmbedder) -> None:
        self.name, self.threshold, self._real = real.name, real.threshold, real
        self._vectors = np.array(real.embed([text for text, _ in PAIRS]))
        self._random = np.random.default_rng(0)

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        if not texts[0].startswith("filler"):
            return self._real.embed(texts)
        chosen = self._random.choice(self._vectors, len(texts))
        return (chosen + self._random.normal(0, chosen.std(), chosen.shape)).tolist()


def quality(name: str, label: str, **options: object) -> None:
    pairs, unrelated = SETS[name]
    with TemporaryDirectory() as folder, closing(opened(folder, **options)) as memory:
        for text, _ in pairs:
            memory.remember(text)
        found = [[entry.text for entry in memory.recall(question)] for _, question in pairs]
        hits = sum(text in texts for (text, _), texts in zip(pairs, found, strict=True))
        firsts = sum([text] == texts[:1] for (text, _), texts in zip(pairs, found, strict=True))
        quiet = sum(not memory.recall(question) for question in unrelated)
    print(
        f"{name}, {label}: recall@5 {hits}/{len(pairs)}, first {firsts}, "
        f"{sum(map(len, found)) / len(pairs):.1f} entries a question; "
        f"nothing for {quiet}/{len(unrelated)} unrelated questions"
    )


def opened(folder: str, **options: object) -> Memory:
    return Memory(Path(folder), project="p", redact=str, **options)


def speed(size: int, embedder: Filler, question_seconds: float) -> bool:
    # Drawn from a few hundred words, so that a question matches far more entries than is usual.
    vocabulary, draw = " ".join(text for text, _ in PAIRS).split(), random.Random(0)
    passed = True
    with TemporaryDirectory() as folder:
        with closing(opened(folder)) as memory:
            for number in range(size):
                memory.remember(f"filler {number} " + " ".join(draw.choices(vocabulary, k=14)))
        with closing(opened(folder, embedder=embedder)) as memory:
            memory.recall("vectors")
        for label, chosen in (("words", None), ("fused", embedder)):
            with closing(opened(folder, embedder=chosen)) as memory:
                busy = time.process_time()
                first, *times = [seconds(partial(look_up, memory, q)) for _, q in PAIRS]
                busy = (time.process_time() - busy) / len(PAIRS)
            share = median(times) / question_seconds
            passed &= share < 0.05
            print(
                f"{size:,} entries, {label}: median {median(times) * 1e3:.1f} ms ({share:.2%} of "
                f"a question), 95th percentile {quantiles(times, n=20)[-1] * 1e3:.1f} ms, "
                f"first {first * 1e3:.0f} ms, mean processor time {busy * 1e3:.1f} ms"
            )
        megabytes = Path(folder, "memory.db").stat().st_size / 1e6
        with closing(opened(folder)) as memory:
            erasing = seconds(partial(memory.forget, memory.remember("Soon forgotten").id))
        print(f"{size:,} entries: {megabytes:.0f} MB, and forgetting one takes {erasing:.2f} s")
    return passed


def look_up(memory: Memory, question: str) -> None:
    memory.pinned()
    memory.recall(question)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", nargs="*", type=int, default=[1_000, 100_000])
    parser.add_argument("--question-seconds", type=float, default=4.0)
    arguments, local = parser.parse_args(), LocalEmbedder()
    print(f"loading the model: {seconds(partial(local.embed, ['ready'])):.2f} s")
    for mode, embedder in (("words", None), ("fused", local)):
        for name in SETS:
            quality(name, f"SQLite, {mode}", embedder=embedder)
            store = QdrantStore(QdrantClient(":memory:"))
            quality(name, f"Qdrant, {mode}", embedder=embedder, store=store)
    filler = Filler(local)
    for threshold in (0.35, 0.25, 0.0):
        local.threshold = threshold
        quality("development", f"SQLite, fused, from a cosine of {threshold}", embedder=local)
    passed = [speed(size, filler, arguments.question_seconds) for size in arguments.entries]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
