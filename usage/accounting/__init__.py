"""From job ads to totals: `readings`, `evidence`, `stretches`, `credits`, and the `ledger`."""
