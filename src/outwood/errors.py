"""The one error that users are meant to see."""


class InputError(ValueError):
    """Bad input or usage. The message is a sentence that says what was expected."""


NOTHING_IN_PERIOD = "No record lies between --since and --until; expected a period that the logs cover."
