import js from "@eslint/js";
import typescript from "typescript-eslint";

const asMarkup = "Names, paths and source come from users' files, and must stay text.";

// Each folder of src imports only from those on earlier lines.
const layers = [["data"], ["ui"], ["code", "compare", "panels", "timeline"], ["views"]];
const direction = layers.flatMap((folders, layer) =>
  folders.map((folder) => {
    const group = layers.slice(layer).flatMap((later) => later.map((name) => `../${name}/*`));
    const message = "A folder imports only from those before it in eslint.config.js.";
    return {
      files: [`src/${folder}/**`],
      rules: { "no-restricted-imports": ["error", { patterns: [{ group, message }] }] },
    };
  }),
);

export default typescript.config(
  js.configs.recommended,
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "no-restricted-syntax": [
        "error",
        { selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']", message: asMarkup },
        { selector: "MemberExpression[property.name=/HTML$/]", message: asMarkup },
      ],
    },
  },
  ...direction,
  // These mix Node's globals with the browser's.
  { files: ["tests/*.mjs"], rules: { "no-undef": "off" } },
);
