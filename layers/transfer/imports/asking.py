"""An import's questions and their answers. Both may name people, so they are kept in its folder and go with it."""

from pydantic import TypeAdapter

from layers.transfer.formats.questions import Answers, Questions
from layers.transfer.imports.folders import ANSWERS, QUESTIONS, Folder
from layers.transfer.imports.owners import erased_since
from layers.transfer.models import Import

_QUESTIONS, _ANSWERS = TypeAdapter(Questions), TypeAdapter(Answers)


def open_questions(run: Import) -> Questions:
    """What a waiting import asks, without the speakers of users who have been erased."""
    if run.state != Import.State.READY or not run.found.get("unclear"):
        return Questions()
    with Folder.of(run).read(QUESTIONS) as file:
        questions = _QUESTIONS.validate_json(file.read())
    for key, speaker in list(questions.speakers.items()):
        if any(erased_since(run, user_id) for user_id in (speaker.user_id, speaker.label) if user_id):
            del questions.speakers[key]
    return questions


def keep_questions(folder: Folder, questions: Questions) -> None:
    with folder.write(QUESTIONS) as file:
        file.write(_QUESTIONS.dump_json(questions))


def answers_in(folder: Folder) -> Answers:
    if not folder.has(ANSWERS):
        return Answers()
    with folder.read(ANSWERS) as file:
        return _ANSWERS.validate_json(file.read())


def add_answers(folder: Folder, answers: Answers) -> None:
    merged = answers_in(folder) | answers
    with folder.write(ANSWERS) as file:
        file.write(_ANSWERS.dump_json(merged))
