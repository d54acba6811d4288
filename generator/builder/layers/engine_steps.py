"""The steps that the engine builds for the layers builder, a few at a time. Each result is kept in the store."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from generator.builder.layers import in_container
from generator.builder.layers.loading import Part
from generator.builder.layers.workbench import Workbench
from generator.builder.source_stages import FETCHED, LOCAL_SOURCE
from generator.components.steps import Assign, Copy, CopyOwn, Setting, Stage, Step
from generator.core import labels
from generator.core.errors import FactoryError, MachineError
from generator.core.files import spool
from generator.engine import images
from generator.oci import manifest as oci
from generator.oci.image import Image, run_time_config
from generator.oci.stream import Malformed, Stream

#: Builds these steps as a Dockerfile, under this name.
BuildSteps = Callable[[Sequence[Step], str], None]


def split_into_stages(steps: Sequence[Step]) -> list[list[Step]]:
    """Each list starts with its Stage, but for the first, which holds what comes before any."""
    stages: list[list[Step]] = [[]]
    for step in steps:
        if isinstance(step, Stage):
            stages.append([])
        stages[-1].append(step)
    return stages


def arguments_in(steps: Sequence[Step]) -> list[Step]:
    """Picks the ARGs. No image keeps them, so they are repeated for the steps that follow."""
    return [step for step in steps if isinstance(step, Setting) and step.keyword == "ARG"]


class EngineSteps:
    def __init__(self, bench: Workbench, build_steps: BuildSteps) -> None:
        self._bench, self._build_steps = bench, build_steps
        self._preamble, *self._earlier_stages, _ = split_into_stages(bench.plan.steps)
        #: The first steps of the image's own stage, and their layers, as far as they are finished.
        self._finished: list[tuple[Sequence[Step], Part]] = []
        #: The images of the stages that hold the user's files, by the stages' names.
        self._with_own_files: dict[str, str] = {}

    def close(self) -> None:
        for image in self._with_own_files.values():
            with suppress(FactoryError):  # `clean` takes what is left.
                images.remove(self._bench.engine, image)

    def note_finished(self, steps: Sequence[Step], part: Part) -> None:
        """Lets another stage that begins with the same steps, such as a source package's, start from their layers."""
        self._finished.append((steps, part))

    def start(self, steps: Sequence[Step]) -> Part:
        """Builds the base and the system packages, which lie below all else."""

        def build() -> Part:
            # The label makes the last image ours alone, so that removing it takes nothing from the engine's cache.
            label = Assign("LABEL", ((labels.MADE, "stage"),))
            image = self._build([*steps, label], self._bench.loader.new_name())
            try:
                self._store_layers_of(image)
                history = json.loads(image.source.raw_config(image))["history"]
            except Malformed as error:
                raise MachineError(f"The engine's image cannot be read: {error}.", "Run this again.") from error
            return Part(diff_ids=image.diff_ids, history=history, config=run_time_config(image.config))

        return self._bench.once_anywhere(self._key(self._system(), steps), "the system", build)

    def above(self, below: Part, steps: Sequence[Step], arguments: Sequence[Step] = ()) -> Part:
        """Builds steps on top of `below`, as one layer. `arguments` are the earlier ARGs."""
        key = self._key([self._system(), below.diff_ids, below.config], [*arguments, *steps])
        title = steps[0].comment or self._bench.history(steps)[0]["created_by"]
        return self._bench.once_anywhere(key, title, lambda: self._build_above(below, steps, arguments))

    def built_package(self, bottom: Part, step: Copy) -> Part:
        """Gives the layer of a source package. It is kept by what it is built from, whatever else is in the image."""

        def build() -> Part:
            return self._build_above(bottom, [step]).model_copy(update={"config": None})

        return self._bench.once_anywhere(self._package_key(step), step.comment or "a source package", build)

    def copied_from_package(self, bottom: Part, below: Part, step: CopyOwn) -> Part:
        """Copies a folder of a source package's stage. That is kept too, so a change below compiles nothing again."""
        folder = Copy((step.source,), step.source, step.stage)

        def build() -> Part:
            holder = self._bench.loader.load(bottom.then(self.built_package(bottom, folder)))
            part = self._build_above(below, [replace(step, stage=holder)])
            return part.model_copy(update={"history": self._bench.history([step], has_layer=bool(part.diff_ids))})

        key = self._key([self._package_key(folder), repr(step), below.diff_ids, below.config], [])
        return self._bench.once_anywhere(key, step.target, build)

    def _package_key(self, step: Copy) -> str:
        """A compiler's security fixes do not change what it makes, so Debian's release stands for the default base.

        But the entry's own system packages may be linked in."""
        target = self._bench.plan.target
        if target.spec.base or target.spec.apt:
            return self._key(self._system(), [step])
        return self._key(target.locked.base.image, [step], with_arguments=False)

    def _build_above(self, below: Part, steps: Sequence[Step], arguments: Sequence[Step] = ()) -> Part:
        bench = self._bench
        parent, name = bench.loader.load(below), bench.loader.new_name()
        image = self._build([Stage(parent), *arguments, *steps], name)
        diff_ids = () if image.diff_ids == below.diff_ids else self._store_changes(parent, name)
        images.remove_unless_used(bench.engine, name)
        history = bench.history(steps, has_layer=bool(diff_ids))
        return Part(diff_ids=diff_ids, history=history, config=run_time_config(image.config))

    def _store_layers_of(self, image: Image) -> None:
        with spool() as plain:

            def save(layer: Stream) -> None:
                plain.seek(0)
                plain.writelines(layer.rest())
                plain.truncate()

            def keep(_diff_id: str, _: None) -> None:
                self._bench.store.add_tar(plain)

            image.read_layers(save, keep)

    def _store_changes(self, before: str, after: str) -> tuple[str, ...]:
        """Stores the layer between two images and gives its diff id, if their files differ."""
        engine = self._bench.engine
        with spool() as plain:
            if in_container.pack_changes(engine, after, in_container.listing(engine, before), plain):
                return (self._bench.store.add_tar(plain).diff_id,)
        return ()

    def _build(self, steps: Sequence[Step], name: str) -> Image:
        self._build_steps([*self._stages_for(steps, self._shortened), *steps], name)
        if image := images.inspect(self._bench.engine, name):
            return image
        image_id = self._bench.plan.target.id
        raise MachineError(f"The engine ended the build of {image_id} with no image.", "Run this again.")

    def _shortened(self, stage: list[Step]) -> list[Step]:
        """Gives a stage that starts from the layers that exist.

        The engine keeps an image of each step. So from the first that copies the user's files, the stage is built
        apart, as an image that `close` removes."""
        stage = self._from_finished_layers(stage)
        start, loader = stage[0], self._bench.loader
        first_own = next((place for place, step in enumerate(stage) if _copies_own_files(step)), None)
        if first_own is None or not isinstance(start, Stage):
            return stage
        if start.name not in self._with_own_files:
            tools, whole = loader.new_name(), loader.new_name()
            self._build(stage[:first_own], tools)
            self._build([Stage(tools, start.name), *arguments_in(stage[:first_own]), *stage[first_own:]], whole)
            self._with_own_files[start.name] = whole
        return [Stage(self._with_own_files[start.name], start.name)]

    def _from_finished_layers(self, stage: list[Step]) -> list[Step]:
        """Replaces the steps that a stage has in common with the image's own by an image of their layers."""
        start = stage[0]
        assert isinstance(start, Stage)
        for steps, part in reversed(self._finished):
            if _source_stage(steps[0]) == start.parent and stage[1 : len(steps)] == list(steps[1:]):
                return [Stage(self._bench.loader.load(part), start.name), *arguments_in(steps), *stage[len(steps) :]]
        return stage

    def _stages_for(self, steps: Sequence[Step], shorten: Callable[[list[Step]], list[Step]] = list) -> list[Step]:
        """Picks the earlier stages that `steps` need. The classic builder would build the others as well."""
        needed: list[Step] = []
        for stage in reversed(self._earlier_stages):
            wanted = set(map(_source_stage, [*needed, *steps]))
            if isinstance(stage[0], Stage) and stage[0].name in wanted:
                needed = [*shorten(stage), *needed]
        return [*self._preamble, *needed]

    def _system(self) -> list[str]:
        """Stands for the base, and for the system packages that apt gives today."""
        return [self._bench.base.key, self._bench.plan.target.locked.base.refreshed]

    def _key(self, below: object, steps: Sequence[Step], *, with_arguments: bool = True) -> str:
        """Sums up all that goes into the result of `steps`, in the same way on every host."""
        needed = [*self._stages_for(steps), *steps]
        if not with_arguments:
            needed = [step for step in needed if not arguments_in([step])]
        read = [[repr(step), *self._files_read_by(step)] for step in needed]
        inputs = [self._bench.plan.target.locked.arch, below, *read]
        return f"steps {oci.digest_of(json.dumps(inputs, sort_keys=True).encode())}"

    def _files_read_by(self, step: Step) -> list[object]:
        if isinstance(step, CopyOwn) and step.own_path:
            snapshot = self._bench.snapshot
            is_top_project = (step.own_path, step.target) == (".", LOCAL_SOURCE)
            taken_out = unquote(self._bench.plan.target.locked.matrix) if is_top_project else None
            within = [(name, state) for name, state in snapshot.within(step.own_path) if name != taken_out]
            return [snapshot.files.get(step.own_path), *within]
        if not isinstance(step, Copy) or step.stage:
            return []
        rendered = sorted(self._bench.plan.files.items())
        return [
            f"{name} {oci.digest_of(content)}"
            for source in step.sources
            if not source.startswith(FETCHED)  # The step that uses it names its hash.
            for name, content in rendered
            if name.startswith(source)
        ]


def _copies_own_files(step: Step) -> bool:
    return isinstance(step, CopyOwn) and bool(step.own_path)


def _source_stage(step: Step) -> str:
    """Names the stage on which a step draws, if any. The user's files come straight from the host."""
    if isinstance(step, Stage):
        return step.parent
    if _copies_own_files(step):
        return ""
    return step.stage if isinstance(step, Copy | CopyOwn) else ""
