"""The answers to a model's properties, as a page of their own or as a part of the model's."""

from drlexact.checking.answers import Answers
from drlexact.display.pages.page import TONES, Page


def add_answers(page: Page, answers: Answers) -> Page:
    has_false = any(answer.value is False for answer in answers)
    page.add_verdict(answers.summary(), TONES[False] if has_false else "plain")
    page.add_result("properties", "Properties", answers)
    return page
