"""Choose a class for a pattern that was given none, and say why."""

import re
from collections import Counter
from typing import Any

from attune_field.security.rewriting import texts_of
from attune_protocol.units import Classification

_SENSITIVE_FINDINGS = {"ssn": "a social security number", "card": "a card number", "iban": "an IBAN"}

# A word that engineers use in another sense (health, diagnosis, patient, payment, internal) counts only in a phrase.
_HEALTH = """hipaa, ehr, protected health information, health record, health insurance, mental health, medical,
    medication, prescription, patient record, patient data, patient name, patient history, patient id, patient chart,
    patient diagnosis, patient care, patient intake, patient information, patient has, patient was, patient is,
    the patient, a patient with, patients, clinical, healthcare, psychiatric, chemotherapy, diabetes, cancer, hiv,
    pregnancy, pregnant, blood pressure, blood test, sick leave"""
_PAYMENT = """credit card, debit card, card number, cardholder, cvv, cvc, pci dss, payment card, payment details,
    payment data, payment information, bank account, bank details, routing number, iban, salary, salaries, payroll,
    tax return, credit score, financial record"""
_IDENTITY = """social security number, ssn, passport number, license number, licence number, date of birth,
    criminal record, biometric data, sexual orientation, immigration status"""
_RESTRICTED = """confidential, proprietary, internal only, internal use only, company internal, trade secret, nda,
    do not distribute, not for distribution, do not share externally, not for public release, under embargo"""

_TOPICS: tuple[tuple[Classification, str, str], ...] = (
    ("SENSITIVE", "speaks of health", _HEALTH),
    ("SENSITIVE", "speaks of personal finances", _PAYMENT),
    ("SENSITIVE", "speaks of a person's identity", _IDENTITY),
    ("INTERNAL", "is marked as restricted", _RESTRICTED),
)
_WORD = re.compile(r"[^\W_]+|[.,;:!?\n]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_OTHER_SENSE = re.compile(
    r" (?:(?:not|non|no longer|nothing) (?:confidential|proprietary)|confidential (?:clients|computing|vms?)"
    r"|confidential client(?= (?:for|with|in|[.,;]) | \Z)"
    r"|proprietary (?:\w+ )?(?:format|driver|codec|extension|protocol|blob|firmware)s?"
    r"|patient (?:retry|retries|backoff|polling|approach|strategy)|prescription for (?:disaster|failure|trouble))(?= )"
)


def classify(value: Any, pii: Counter[str], credentials: Counter[str]) -> tuple[Classification, str]:
    """`value` is already scrubbed. The reason is kept in clear, so it quotes only the lists above."""
    for kind, finding in _SENSITIVE_FINDINGS.items():
        if pii[kind]:
            return "SENSITIVE", f"It held {finding}."
    words = _words("\n".join(texts_of(value)))
    for classification, reason, phrases in _TOPICS:
        for phrase in map(str.strip, phrases.split(",")):
            if f" {phrase} " in words or f" {phrase}s " in words:
                return classification, f'It {reason} ("{phrase}").'
    if credentials.total():
        return "INTERNAL", "It held a credential."
    return "PUBLIC", "Nothing in it calls for more."


def _words(text: str) -> str:
    """With a space on both sides of each. Punctuation stays, so that no phrase runs across it."""
    text = _CAMEL_HUMP.sub(" ", text).lower()
    return _OTHER_SENSE.sub("", f" {' '.join(_WORD.findall(text))} ")
