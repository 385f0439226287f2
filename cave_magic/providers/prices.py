"""Prices and context windows, from the tables that ship with genai-prices."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    """All of the input, including what was read from the cache and written to it."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


def cost(tokens: Tokens, model_id: str, url: str, maker: str | None) -> float | None:
    """US dollars, or None for a model that the tables lack."""
    calculation = _calculate(tokens, model_id, url, maker)
    return float(calculation.total_price) if calculation else None


def context_window(model_id: str, url: str, maker: str | None) -> int | None:
    calculation = _calculate(Tokens(), model_id, url, maker)
    return calculation.model.context_window if calculation else None


def _calculate(tokens: Tokens, model_id: str, url: str, maker: str | None) -> Any:
    """At the rates of whoever is at that address, or else at the maker's."""
    from genai_prices import Usage, calc_price

    sellers: list[dict[str, Any]] = [{"provider_api_url": url}]
    if maker:
        sellers.append({"provider_id": maker})
    for seller in sellers:
        try:
            usage = Usage(
                input_tokens=tokens.input,
                output_tokens=tokens.output,
                cache_read_tokens=tokens.cache_read,
                cache_write_tokens=tokens.cache_write,
            )
            return calc_price(usage, model_id, **seller)
        except LookupError, ValueError:
            continue
    return None
