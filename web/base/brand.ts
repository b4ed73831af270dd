/**
 * Makes `instanceof` hold across copies of the package, of which npm installs one for each alias. A
 * subclass keeps the usual test.
 */
export function brand(Class: abstract new (...args: never[]) => object, name: string): void {
  const key = Symbol.for(`fourlane.${name}`);
  Object.defineProperty(Class.prototype, key, { value: true });
  Object.defineProperty(Class, Symbol.hasInstance, {
    value(this: typeof Class, value: unknown): boolean {
      if (this !== Class) return Function.prototype[Symbol.hasInstance].call(this, value);
      return Object(value)[key] === true;
    },
  });
}
