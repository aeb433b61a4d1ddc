"""Spellings that Rankvane 0.1.0 kept apart from their plain forms."""

FORMS = {
    "\u0130n\u015faat": "in\u015faat",
    "sofa\u200b": "sofa",
    "\u200f\u0645\u0635\u0628\u0627\u062d": "\u0645\u0635\u0628\u0627\u062d",
}
