from assay.cli.output import speak_as_the_run as speak_as_the_run
