"""What the human in the loop sees and does: the whole field, through a key of authority 10.

Looking leaves no trace, but for the audit trail: the text of a SENSITIVE unit is withheld until it is asked for.
"""
