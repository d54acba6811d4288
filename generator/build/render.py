"""`render`: brings dockerfiles/ in line with the matrix and its locks, or says where it is not."""

from collections.abc import Sequence

from generator.build import folders
from generator.build.plan import Files, Plan, folder_in_context, make_plan
from generator.build.templates import template
from generator.core.findings import Finding
from generator.lock.project import Project, Target


def render(plan: Plan) -> Files:
    """The files of an image's folder: the plan as a Dockerfile, and what that copies."""
    target = plan.target
    dockerfile = template("Dockerfile.j2").render(id=target.id, folder=folder_in_context(target), steps=plan.steps)
    return {"Dockerfile": dockerfile.encode(), **plan.files}


def render_images(project: Project, images: Sequence[Target]) -> list[str]:
    """Writes the folders of the locked ones among `images`, and returns the ids of those that changed."""
    changed = []
    for image in images:
        if image.lock and folders.differences(project.folder(image), files := render(make_plan(image, project.home))):
            folders.refuse_foreign(project, image)
            folders.write(project.folder(image), files)
            changed.append(image.id)
    return changed


def unlocked(project: Project) -> list[Finding]:
    return [
        _drift(image.id, f"The entry at {image.spec.origin} ({image.id}) has no lock, or a stale one.", "Run `lock`.")
        for image in project.images
        if not image.lock
    ]


def drift(project: Project) -> list[Finding]:
    findings = unlocked(project)
    for image in project.images:
        folder = project.folder(image)
        if image.lock and (names := folders.differences(folder, render(make_plan(image, project.home)))):
            message = f"{folder} is not as `render` writes it: {', '.join(names[:10])}."
            findings.append(_drift(image.id, message, "Run `render`. To change an image, edit the matrix."))
    for folder in folders.orphans(project):
        remedy = "Run `lock`, which removes what this tool made there. Move anything else away."
        findings.append(_drift(folder.name, f"{folder} is orphaned: it belongs to no entry.", remedy))
    return findings


def _drift(image: str, message: str, remedy: str) -> Finding:
    return Finding("drift", "error", message, remedy, {"image": image})
