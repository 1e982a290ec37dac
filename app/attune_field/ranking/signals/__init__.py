"""The built-in signals and their weights. `benchmarks/ranking` measures what each is worth."""

from attune_field.ranking.signals import asked, context, merit, work
from attune_field.ranking.signals.signal import Signal

HINTED_BIAS = -3.2
UNHINTED_BIAS = -3.1

BUILT_IN = (
    Signal("meaning", asked.meaning, asked.why_meaning, 6),
    Signal("keywords", asked.keywords, asked.why_keywords, 3.6),
    Signal("intent", asked.intent, "was recorded for a purpose like yours", 1.4),
    Signal("role", asked.role, asked.why_role, 0.3, 2),
    Signal("interests", asked.interests, asked.why_interests, 0.7, 6),
    Signal("author", asked.author, asked.why_author, 1.8),
    Signal("date", asked.date, "dates from around the time that your hint names", 6),
    Signal("when", asked.tells_when, "says when", 0.9),
    Signal("thread", context.thread, "is part of an exchange on the matter", 2.4),
    Signal("passage", context.passage, "stands among units with your hint's words", 1.2),
    Signal("neighbours", context.neighbours, "is next to a relevant unit in its task", 0.6, 0.5),
    Signal("setting", context.setting, "stands among relevant units in its task", 0, 1.5),
    Signal("task_words", context.task_words, "belongs to a task on the matter", 1.2),
    Signal("relations", context.relations, context.why_relations, 3, 2.4),
    Signal("task", work.task, work.why_task, 1.5, 2.5),
    Signal("own_links", work.own_links, "is linked to a unit of yours", 0.4, 0.8),
    Signal("own_tasks", work.own_tasks, "belongs to a task that you have worked on", 0.6, 1.2),
    Signal("own_words", work.own_words, "names things that you have written about", 0.8, 1.6),
    Signal("own_topics", work.own_topics, "is close to what you have been working on", 1, 1.5),
    Signal("type", merit.type, "is of a kind that others must act on", 0.25, 0.25),
    Signal("confidence", merit.confidence, "is held with high confidence", 0.35, 0.35),
    Signal("linked", merit.linked, "is tied to other units", 0, 0.3),
    Signal("substance", merit.substance, "says a good deal", 0.9, 0.7),
    Signal("diversity", merit.diversity, "comes from an agent that is seldom heard", 0.15, 0.15),
)
