// Turns what people type or paste for a model into the URL of its folder.
declare const hubUrl: string;

/** `owner/name`, alone or in the address of its page. A path starts with a dot or a slash. */
const repository =
  /^(?:https:\/\/huggingface\.co\/)?(\w[\w.-]*\/\w[\w.-]*)(?:\/tree\/([^/?#]+))?\/?$/;

export function folderUrl(typed: string): string {
  const [, name, revision = "main"] = repository.exec(typed.trim()) ?? [];
  return name ? `${hubUrl}/${name}/resolve/${revision}/` : typed.trim();
}
