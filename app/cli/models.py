"""`brainslice models`."""


def models() -> None:
    """List the installed models, with their figures on their own test sets."""
    from app.inference import catalog
    from app.model_summary import ModelSummary
    from app.settings import Settings

    for folder, manifest in catalog.installed(Settings()).values():
        model = ModelSummary.of(manifest)
        print(f"{model.name} {model.version}: {model.description}")
        if model.caution:
            print(f"  Caution: {model.caution}")
        print(f"  {'classes':15} {', '.join(model.classes)}")
        for name, figure in model.figures.items():
            style = ".3f" if name == "auc" else ".1%"
            interval = f"95% interval {figure.low:{style}} to {figure.high:{style}}"
            print(f"  {name:15} {figure.value:{style}} ({interval})")
        print(f"  {'folder':15} {folder}\n")
