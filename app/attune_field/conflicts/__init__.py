"""Whether two units can both hold. Pure judgement: no database, no HTTP."""
