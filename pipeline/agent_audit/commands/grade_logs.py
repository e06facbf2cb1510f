"""`grade --logs`: mark the skill's rules in real conversations. No trial is run, and the suite is not changed."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_audit.audit.estimate import Estimate, hold_to_budget
from agent_audit.audit.flags import list_flags
from agent_audit.audit.load import LoadedSkill, load_skill
from agent_audit.audit.services import Services
from agent_audit.commands.last_run import as_in
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.exit_codes import choose_code
from agent_audit.files import write_atomically
from agent_audit.generate.writer import Writer
from agent_audit.logs.conversation import read_conversation
from agent_audit.logs.files import find_logs
from agent_audit.logs.marks import Marked, count_room, mark_rules, split_rules
from agent_audit.logs.privacy import name_log
from agent_audit.logs.survey import Survey, survey_logs
from agent_audit.logs.versions import find_shared
from agent_audit.models.prices import cost_usd
from agent_audit.models.remembering import remember
from agent_audit.models.scheduler import Meter
from agent_audit.models.structured import StructuredModel
from agent_audit.records.call import CallError, label_models
from agent_audit.records.options import Options
from agent_audit.records.real_use import LogCounts, RealUse, RuleInUse, Sighting
from agent_audit.records.result import SKILL, Count, LocatedClaim
from agent_audit.records.run import Run
from agent_audit.report.commands import Commands
from agent_audit.report.real_use import render_real_use_page
from agent_audit.results.claims import group_by_claim
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.skill.locate import locate_claims
from agent_audit.store.cache import Cache
from agent_audit.store.paths import REPORT_FILE
from agent_audit.store.runs import list_finished, make_side_folder
from agent_audit.store.saved_runs import load_run
from agent_audit.text.phrases import count_of, shorten

SAVED_FILE = "real-use.json"
_BRIEF_TOKENS, _RULE_TOKENS, _MARK_TOKENS = 400, 30, 50


@dataclass(frozen=True)
class LogsToGrade:
    """`last` is the skill's last run, if it has one."""

    loaded: LoadedSkill
    last: Run | None
    logs: Sequence[Path]
    commands: Commands


@dataclass
class _Grades:
    """`marks` holds each claim's, by log. `errors` says why some conversations have none."""

    marks: dict[str, dict[Path, Marked]] = field(default_factory=lambda: defaultdict(dict))
    errors: list[str] = field(default_factory=list)
    graded: int = 0
    other_version: int = 0


def prepare_grading(path: Path, logs: Path, options: Options) -> tuple[Options, LogsToGrade]:
    """The judge is the only model. If none is named, it is the last run's."""
    loaded, found = load_skill(path, options), find_logs(logs)
    last = next(map(load_run, list_finished(loaded.paths.runs)), None)
    flags = list_flags(options, loaded.paths)
    commands = Commands.for_skill(loaded.skill.path, flags, None if options.model else last)
    if last is not None and not options.judge:
        options = as_in(options, last)
    options = replace(options, model=options.judge or options.model, writer=None, runner="chat")
    return options, LogsToGrade(loaded, last, found, commands)


def survey(services: Services, subject: LogsToGrade) -> Survey:
    room = count_room(services.backends.judge.profile)
    return survey_logs(subject.logs, subject.loaded.skill, room, services.progress)


def estimate_grading(services: Services, loaded: LoadedSkill, found: Survey) -> Estimate:
    """The second reading of a breach is left out, as retries are elsewhere."""
    total, judge, rules = Estimate(), services.backends.judge.profile, len(loaded.suite.claims)
    size = _BRIEF_TOKENS + estimate_tokens(loaded.skill.body)

    def add(purpose: str, sent: int, count: int) -> None:
        received = count * _MARK_TOKENS + judge.reasoning_tokens
        each_usd = cost_usd(judge.price, input_tokens=sent + count * _RULE_TOKENS, output_tokens=received)
        total.add(purpose, 1, each_usd)

    if found.tokens and not rules:
        writer = services.choose_writer(loaded, Meter())
        for part in writer.plan_reading(None).parts:
            rules += (guess := writer.guess_claim_count(part))
            add("claims", size, guess)
    for tokens in found.tokens.values():
        for some in split_rules(rules, judge):
            add("marks", size + tokens, len(some))
    return total


async def grade_logs(services: Services, subject: LogsToGrade) -> RealUse:
    loaded, found, meter = subject.loaded, survey(services, subject), Meter()
    hold_to_budget(services, lambda: estimate_grading(services, loaded, found))
    folder, grades, claims = make_side_folder(loaded.paths.runs, "logs"), _Grades(), list[LocatedClaim]()
    with closing(Cache(loaded.paths.cache if services.options.cache else None)) as cache:
        writer, judge = services.choose_writer(loaded, meter), services.choose_judge(meter, cache).model
        try:
            if found.tokens:
                claims = await _list_claims(loaded, replace(writer, model=remember(writer.model, cache)))
        except CallError as error:
            grades.errors = [f"the skill's rules could not be listed: {error}"] * len(found.tokens)
        if claims:
            grades = await _grade_all(services, remember(judge, cache), loaded, claims, list(found.tokens))
    rules = _sum_up(subject, [one for one in claims if not one.stale], grades.marks)
    decided, undecided = sum(one.kept + one.broken for one in rules), any(one.is_open for one in rules)
    failed, incomplete = any(one.broken for one in rules), bool(grades.errors or undecided or not decided)
    labels = label_models(judge.profile) | {"incomplete": incomplete}
    counts = LogCounts(
        read=found.read,
        unreadable=len(found.unreadable),
        graded=grades.graded,
        skipped=found.read - grades.graded - len(grades.errors),
        errored=len(grades.errors),
    )
    result = RealUse(
        skill=loaded.skill.name,
        path=str(loaded.skill.path),
        run_dir=str(folder),
        exit_code=choose_code(failed=failed, incomplete=incomplete),
        headline=_headline(rules, counts, found),
        labels=tuple(label for label, on in labels.items() if on),
        judge=judge.profile.model,
        logs=counts,
        claims=tuple(rules),
        notes=(*_list_notes(grades, claims), *found.notes),
        cost_usd=meter.usage.cost_usd,
        calls=dict(meter.calls),
    )
    write_atomically(folder / REPORT_FILE, render_real_use_page(result))
    write_atomically(folder / SAVED_FILE, result.model_dump_json(indent=2) + "\n")
    return result


async def _list_claims(loaded: LoadedSkill, writer: Writer) -> list[LocatedClaim]:
    return locate_claims(loaded.skill, loaded.suite.claims or (await writer.find_claims()).claims)


async def _grade_all(
    services: Services,
    judge: StructuredModel,
    loaded: LoadedSkill,
    claims: Sequence[LocatedClaim],
    logs: Sequence[Path],
) -> _Grades:
    grades, skill, standing = _Grades(), loaded.skill, [one for one in claims if not one.stale]

    async def grade(log: Path) -> None:
        try:
            conversation = read_conversation(log, skill, count_room(judge.profile))
            shared = find_shared(skill, standing, conversation)
            marks = await mark_rules(judge, skill, conversation, [one.claim.rule for one in shared])
        except (AuditError, CallError) as error:
            grades.errors.append(str(error))
            return
        grades.graded += bool(shared)
        grades.other_version += len(shared) < len(standing)
        for one, marked in zip(shared, marks, strict=True):
            grades.marks[one.claim.id][log] = marked
        services.progress.show("Grading conversations", grades.graded, len(logs))

    await map_ordered(grade, logs, 2 * services.scheduler.concurrency)
    return grades


def _sum_up(
    subject: LogsToGrade, claims: Sequence[LocatedClaim], marks: Mapping[str, Mapping[Path, Marked]]
) -> list[RuleInUse]:
    """The rules that were most often broken come first."""
    rules, in_tests = [], _count_tests(subject.last)
    for located in claims:
        claim, place, own = located.claim, located.places[0], marks.get(located.claim.id, {})
        is_stored = claim in subject.loaded.suite.claims
        asked = ("--claim", claim.id) if is_stored else ("--problem", f"It breaks this rule: {claim.rule}")
        command = subject.commands.spell("fix", *asked)
        sightings = (
            Sighting(
                log=name_log(log),
                **vars(one),
                command=f"{command} --log {_quote(name_log(log))}" if one.mark == "broken" else None,
            )
            for log, one in sorted(own.items())
            if one.mark != "not_called_for"
        )
        rule = RuleInUse(
            id=claim.id,
            rule=claim.rule,
            file=place.file,
            line=place.line,
            in_tests=in_tests.get(claim.id) if is_stored else None,
            sightings=tuple(sightings),
        )
        rules.append(
            rule.model_copy(
                update={str(mark): n for mark, n in Counter(one.mark for one in own.values()).items()}
            )
        )
    return sorted(rules, key=lambda one: (-one.broken, not one.is_open, not one.kept))


def _quote(name: str) -> str:
    return "~/" + shlex.quote(name[2:]) if name.startswith("~/") else shlex.quote(name)


def _count_tests(last: Run | None) -> dict[str | None, Count]:
    """A trial keeps a claim if it passes all the claim's assertions."""
    rates = {}
    for name, tests in group_by_claim(last.cases if last else (), lambda one: not one.dropped).items():
        trials: dict[str, bool] = {}
        for grade in (grade for _, one in tests if one.assertion.counts_as_evidence for grade in one.grades):
            if grade.arm == SKILL and grade.passed is not None:
                trials[grade.trial_id] = trials.get(grade.trial_id, True) and grade.passed
        if trials:
            rates[name] = Count(passes=sum(trials.values()), trials=len(trials))
    return rates


def _headline(rules: Sequence[RuleInUse], counts: LogCounts, found: Survey) -> str:
    if not found.tokens:
        return "no conversation loaded this skill"
    if not counts.graded:
        return f"{count_of(len(found.tokens), 'conversation')} loaded this skill, and none could be graded"
    where = f"in {count_of(counts.graded, 'real conversation')}"
    if broken := sum(one.broken > 0 for one in rules):
        return f"{broken} of {count_of(len(rules), 'rule')} failed {where}"
    return f"{sum(one.kept > 0 for one in rules)} of {count_of(len(rules), 'rule')} came up {where}, and none failed"


def _list_notes(grades: _Grades, claims: Sequence[LocatedClaim]) -> list[str]:
    notes = []
    if grades.errors:
        notes.append(f"{count_of(len(grades.errors), 'conversation')} errored: {min(grades.errors)}")
    if grades.other_version:
        notes.append(
            f"{count_of(grades.other_version, 'conversation')} had another version of the skill, so only "
            "the rules that both share were graded."
        )
    if stale := [one.claim.id for one in claims if one.stale]:
        notes.append(f"Not graded, since their words have changed: {shorten(', '.join(stale), 300)}.")
    return notes
