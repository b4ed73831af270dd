// Which of the user's files is the model, and which hold its weights.
export interface ModelFiles {
  model: File;
  others: File[];
}

/** Files without a model among them join the one before, if that still lacks its weights. */
export function sorted(files: File[], waiting: ModelFiles | undefined): ModelFiles {
  const models = files.filter(({ name }) => /\.onnx$/i.test(name));
  if (models.length > 1) throw new Error(`these are ${models.length} models. Choose one of them`);
  if (models.length === 0 && waiting)
    return { model: waiting.model, others: [...waiting.others, ...files] };
  const model = models[0] ?? (files[0] as File);
  return { model, others: files.filter((file) => file !== model) };
}

/** A browser does not tell a file's folder, so the model's name for it is matched by its end. */
export function fileFor(name: string, { others }: ModelFiles): File | undefined {
  return others.findLast((file) => file.name === name.split(/[/\\]/).at(-1));
}
